from samefacts.cli import main

main()
