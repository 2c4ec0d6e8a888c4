from teascout.cli.main import main

main()
