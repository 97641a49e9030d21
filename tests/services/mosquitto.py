import getpass

from tests.services.process import Process, find_program, free_port


class Mosquitto(Process):
    """Mosquitto's own defaults, but for `settings`, which follow the listener's line."""

    def __init__(self, directory, settings=("allow_anonymous true",)):
        program = find_program("mosquitto", "apt install mosquitto")
        config = directory / "mosquitto.conf"
        super().__init__([program, "-c", config], directory / "mosquitto.log", free_port())
        lines = [f"user {getpass.getuser()}", f"listener {self.port} 127.0.0.1", *settings]
        config.write_text("\n".join(lines) + "\n")
        self.url = f"mqtt://127.0.0.1:{self.port}"
