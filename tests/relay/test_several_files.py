"""A message's files all cross, in order."""

from tests.mail.test_several_files import BOTH, attached, write_files


def test_several_files_cross(net):
    laptop, gpu1 = net.start().laptop, net.gpu1
    write_files(laptop)
    laptop.send("builder@dev:gpu1", "Both", *BOTH)
    text = gpu1.gets("builder", "Both")["text"]
    assert attached(text) == ["a", "b"] and str(laptop.home) not in text
