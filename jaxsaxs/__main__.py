from jaxsaxs.cli.app import main

main()
