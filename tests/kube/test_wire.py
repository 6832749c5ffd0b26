from clawplane.kube.wire import decode, encode, lines
from clawplane.openclaw.values import nests_deeper


def test_what_is_too_deep_is_emptied_and_the_rest_is_read():
    document = decode(b'{"a": "]}\\"[", "deep": ' + b'[{"b":' * 3000 + b"1" + b"}]" * 3000 + b', "z": [1]}')
    assert (document["a"], document["z"], nests_deeper(document["deep"], 100)) == (']}"[', [1], True)


def test_half_a_character_does_not_stop_a_write():
    assert decode(encode({"a": "\ud83d \U0001f99e"})) == {"a": "? \U0001f99e"}


async def test_lines_are_whole_wherever_the_chunks_end():
    async def chunks():
        for chunk in b"a", b"b\nc\n", b"d", b"e", b"\ncut short":
            yield chunk

    assert [line async for line in lines(chunks())] == [b"ab", b"c", b"de"]
