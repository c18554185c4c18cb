from embzoo.cli import main

main()
