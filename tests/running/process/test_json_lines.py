import os

from steer.running.process.json_lines import JsonLines


def test_message_that_comes_in_parts_is_received_whole_and_other_output_is_skipped():
    incoming, outgoing = os.pipe()
    pipe = JsonLines(incoming, outgoing, prefix=b"[")
    assert not pipe.ready(0)

    os.write(outgoing, b'Welcome to the cluster\n["first", ')
    assert pipe.ready(0) and pipe.receive() == []
    os.write(outgoing, b"1]\n")
    pipe.send(["two\nlines"])
    os.close(outgoing)

    assert pipe.receive() == [["first", 1], ["two\nlines"]]
    assert pipe.receive() is None
    os.close(incoming)
