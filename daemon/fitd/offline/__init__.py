"""The daemon's fits over files: `choices` settles the options, `run` feeds them, `report` tells the rest."""
