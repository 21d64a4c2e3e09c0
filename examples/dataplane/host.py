"""A host of the test network. It runs in a network namespace of its own, and answers one command a line."""

import socket
import subprocess
import sys
import threading


def serve(server: socket.socket) -> None:
    while True:
        connection, (address, _) = server.accept()
        with connection:
            connection.sendall(address.encode())


def connect(address: str, port: str) -> str:
    """Returns the address that the server saw."""
    try:
        with socket.create_connection((address, int(port)), timeout=1) as connection:
            return connection.recv(64).decode()
    except OSError as error:
        return str(error)


def main() -> None:
    for port in 22, 8080:
        threading.Thread(target=serve, args=[socket.create_server(("", port))], daemon=True).start()
    print("ready", flush=True)
    for line in sys.stdin:
        words = line.split()
        print(connect(*words[1:]) if words[0] == "connect" else subprocess.call(words), flush=True)


if __name__ == "__main__":
    main()
