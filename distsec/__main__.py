from distsec.cli import main

main()
