from seesaw.cli.main import script

script()
