from nepcli.cli.main import main

main()
