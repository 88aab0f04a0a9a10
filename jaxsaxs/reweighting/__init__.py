"""Maximum-entropy reweighting and the solvent scan."""
