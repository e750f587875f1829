from tagstream.cli.main import main

main()
