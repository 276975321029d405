from callboard.surfaces.cli import main

main()
