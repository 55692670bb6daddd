"""Servers as others run them: with account limits, with TLS from the first byte, with their own authority."""

import shutil
import socket
import ssl

from tests.interface.test_docs import blocks
from tests.relay.network import free_port
from tests.world import finish, need

# What `handshake_first` looks like to a client. Debian 12's nats-server is too old to have the option itself.
TLS_PROXY = """
import asyncio, ssl, sys
async def copy(reader, writer):
    while data := await reader.read(65536):
        writer.write(data)
    writer.close()
async def serve(reader, writer):
    inner_reader, inner_writer = await asyncio.open_connection("127.0.0.1", int(sys.argv[2]))
    await asyncio.gather(copy(reader, inner_writer), copy(inner_reader, writer))
async def main():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("server.pem", "server.key")
    server = await asyncio.start_server(serve, "127.0.0.1", int(sys.argv[1]), ssl=context)
    print("ready", flush=True)
    await server.serve_forever()
asyncio.run(main())
"""


def test_an_account_that_requires_a_size_limit(net):
    account = "accounts { A { jetstream { max_bytes_required: true }, users: [{user: a, password: a}] } }"
    net.server.configure(f"{account}\nno_auth_user: a").start()
    net.gpu1.start_relay().says("max bytes set. Set max_bytes under [atm.relay]").stop_relay()
    net.gpu1.configure(net.server.url, {}, "max_bytes = 50_000_000").start_relay().connected()
    assert net.server.stream("gpu1")


def test_tls_from_the_first_byte_with_the_certificates_of_the_manual(net):
    need(shutil.which("openssl"), "openssl")
    [recipe] = [block for block in blocks("docs/relay.md", "sh") if "openssl" in block]
    finish(net.world.spawn(["sh", "-ec", recipe]))
    port, authority = free_port(), net.world.project / "ca.pem"
    assert net.world.python(TLS_PROXY, port, net.server.start().port).stdout.readline() == "ready\n"

    strict = ssl.create_default_context(cafile=authority)
    strict.verify_flags |= ssl.VERIFY_X509_STRICT  # the default from Python 3.13
    with strict.wrap_socket(socket.create_connection(("127.0.0.1", port)), server_hostname="127.0.0.1") as link:
        assert link.recv(4) == b"INFO"

    url, trust = f"tls://127.0.0.1:{port}", f'ca_file = "{authority}"'
    net.gpu1.configure(url, {}, trust).start_relay().says("set tls_handshake_first").stop_relay()
    net.gpu1.configure(url, {}, f"{trust}\ntls_handshake_first = true").start_relay().connected()
