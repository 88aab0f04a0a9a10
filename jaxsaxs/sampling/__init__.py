"""Chain geometry, and the generator of conformers."""
