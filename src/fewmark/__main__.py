from fewmark.cli.app import main

main()
