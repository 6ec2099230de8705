from seesaw.cli.main import main

main()
