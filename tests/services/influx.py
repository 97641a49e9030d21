from tests.services.process import Process, find_program, free_port

CONFIG = """
reporting-disabled = true
reporting-enabled = false
bind-address = "127.0.0.1:{backup_port}"
[meta]
dir = "{directory}/meta"
[data]
dir = "{directory}/data"
wal-dir = "{directory}/wal"
query-log-enabled = false
[monitor]
store-enabled = false
[http]
bind-address = "127.0.0.1:{port}"
log-enabled = false
"""


class InfluxServer(Process):
    """InfluxDB 1.x. `settings` are more lines for the [http] section."""

    def __init__(self, directory, settings=()):
        program = find_program("influxd", "apt install influxdb")
        config = directory / "influxdb.conf"
        super().__init__([program, "-config", config], directory / "influxdb.log", free_port())
        self.backup_port = free_port()
        text = CONFIG.format(directory=directory, port=self.port, backup_port=self.backup_port)
        config.write_text(text + "\n".join(settings) + "\n")
        self.url = f"http://127.0.0.1:{self.port}"
