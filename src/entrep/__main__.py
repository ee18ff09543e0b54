from entrep.cli.main import main

main()
