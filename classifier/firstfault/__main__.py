from firstfault.cli.main import main

main(prog_name="firstfault")
