from ngcellboost.cli import main

main()
