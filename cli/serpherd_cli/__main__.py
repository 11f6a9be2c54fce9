from serpherd_cli.main import main

main()
