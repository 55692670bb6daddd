from atm.cli.main import run

run()
