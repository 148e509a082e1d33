from geoie.cli import main

main()
