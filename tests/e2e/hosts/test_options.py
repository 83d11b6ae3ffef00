"""In Node and in Python an option is obeyed or refused, and messages spell it as the language does."""

import pytest

from harness import KEY, azure_error

# A call on the connection `c`, the error that it throws, and a part of the message.
NODE_REFUSALS = [
    ('c.putObject({ name: "a", overwrite: "false" }, { text: "new" })', "TypeError", "options.overwrite"),
    ('c.drainQueue("orders", { file: "a.jsonl" }, { kep: true })', "TypeError", 'no option "kep"'),
    ('c.openQueue("orders", { max_attempts: 3 })', "TypeError", "maxAttempts"),
    ('c.drainQueue("orders", { file: "a.jsonl", keep: true }, {})', "TypeError", "destination has no"),
    ('c.drainQueue("orders", { file: "a.jsonl" }, {}, { keep: true })', "TypeError", "too many"),
    ('c.drainQueue("orders", { file: "a.jsonl" }, new Map([["max", 1]]))', "TypeError", "not a Map"),
    ('c.drainQueue("orders", { file: "a.jsonl" }, { max: -1 })', "RangeError", "options.max"),
    ('c.getMessages("orders", { visibility: 2 ** 32 + 1 })', "RangeError", "options.visibility"),
    ('c.getMessages("orders", { visibility: 1.5 })', "RangeError", "options.visibility"),
    ('c.getMessages("orders", { visibility: "30" })', "TypeError", "options.visibility"),
    ('c.putMessage("orders", "hello", {})', "TypeError", "payload must be an object"),
    ('c.putMessage("orders", { text: "\\ud800" }, {})', "TypeError", "payload.text"),
    ('c.putMessages("orders", [{ text: "a" }, { txt: "b" }], {})', "TypeError", "payloads[1]"),
    ('c.putObject({ name: "a" }, { bytes: [256] })', "TypeError", "payload.bytes"),
    ('c.putObject({ name: "a", metadata: [["a", "b", "c"]] }, {})', "TypeError", "options.metadata[0]"),
    ('c.openUpload({ name: "a" }).write([1])', "TypeError", "write: bytes"),
    ("open({ deleteObjectsWhenFinished: 'no' })", "TypeError", "config.deleteObjectsWhenFinished"),
    ("open({ timout: 5 })", "TypeError", 'no option "timout"'),
    ("connect({ connectionString }, { directory: '.' })", "TypeError", "directories"),
    ("connect(connectionString)", "TypeError", "config must be an object"),
    ("open({ auth: connectionString })", "TypeError", "config.auth"),
    ("open({ timeout: connectionString })", "TypeError", "config.timeout"),
    ("open({ [connectionString]: true })", "TypeError", "unknown option"),
]
PYTHON_REFUSALS = [
    ('c.drain_queue("orders", Record(file="a.jsonl"), Record(kep=True))', "TypeError", "no option 'kep'"),
    ('c.open_queue("orders", Record(maxAttempts=3))', "TypeError", "max_attempts"),
    ('c.put_object(Record(name="a", overwrite="false"), Record())', "TypeError", "options.overwrite"),
    ('c.drain_queue("orders", Record(file="a.jsonl"), Record(max=-1))', "ValueError", "options.max"),
    ('c.drain_queue("orders", Record(file="a.jsonl"), Record(max=True))', "TypeError", "options.max"),
    ('c.get_messages("orders", Record(visibility=2**32 + 1))', "ValueError", "options.visibility"),
    ('c.get_messages("orders", {"max": 1})', "TypeError", "options must be Record"),
    ('c.put_messages("orders", [Record(text="a"), Record(txt="b")], Record())', "TypeError", "payloads[1]"),
    ('c.put_object(Record(name="a", metadata=[("a", 1)]), Record())', "TypeError", "options.metadata[0][1]"),
    ("c.get_object(Record())", "TypeError", "options.name"),
    ("open(timout=5)", "TypeError", "no option 'timout'"),
    ("open(auth=connection_string)", "ValueError", "config.auth"),
    ("open(**{connection_string: True})", "TypeError", "unknown option"),
]


@pytest.fixture
def mock(intercept):
    return intercept(None, lambda request: azure_error(400, "InvalidInput"))


def assert_refused(refusals, result, mock, folder):
    assert len(result.lines) == len(refusals)
    wrong = [
        (call, name, message)
        for (call, expected, part), (name, message) in zip(refusals, result.lines, strict=True)
        if name != expected or part not in message
    ]
    assert wrong == []
    assert KEY not in result.text + result.stderr
    assert mock.requests == []
    assert list(folder.iterdir()) == []


def test_node_refuses_what_it_would_not_obey(node, mock, tmp_path):
    calls = ", ".join(f"() => {call}" for call, *_ in NODE_REFUSALS)
    script = f"""
        const c = open({{ container: "box" }});
        for (const thrown of [{calls}].map(thrownBy)) show([thrown?.name, thrown?.message ?? ""]);
    """
    assert_refused(NODE_REFUSALS, node(mock, script).run(), mock, tmp_path)


def test_python_refuses_what_it_would_not_obey(python, mock, tmp_path):
    calls = ", ".join(f"lambda: {call}" for call, *_ in PYTHON_REFUSALS)
    script = f"""
        c = open(container="box")
        for thrown in map(thrown_by, [{calls}]): show([type(thrown).__name__, str(thrown)])
    """
    assert_refused(PYTHON_REFUSALS, python(mock, script).run(), mock, tmp_path)


def test_node_takes_each_form_that_its_types_allow(node, azurite, queue):
    script = """
        const c = open({ timeout: undefined, container: null });
        c.putMessage(args[0], { bytes: Buffer.from("hi") }, { encoding: "binary", ttl: -1 });
        for (const max of [1, 1n]) show(c.peekMessages(args[0], { max }).messages.map(({ text }) => text));
        show(c.listQueues(args[0]).names);
    """
    assert node(azurite, script).run(queue).lines == [["aGk="], ["aGk="], [queue]]


# The user's text stays as it is, in a message and in a body.
BODY = "use `create-queue`"


def test_node_spells_remedies_in_camel_case(node, azurite, name, queue):
    azurite.queue(queue).send_message(BODY)
    script = """
        const c = open();
        show(thrownBy(() => c.countMessages(args[0])).message);
        show(c.putMessages(args[0], [{ text: "a" }], {}).error.message);
        show(thrownBy(() => c.countMessages("`a-b`")).message);
        show(c.peekMessages(args[1], {}).messages[0].text);
    """
    thrown, nested, quoted, body = node(azurite, script).run(name, queue).lines
    assert "`createQueue`" in thrown and "`createQueue`" in nested
    assert '"`a-b`"' in quoted
    assert body == BODY


def test_python_spells_remedies_in_snake_case(python, azurite, name, queue):
    azurite.queue(queue).send_message(BODY)
    script = """
        c = open()
        show(str(thrown_by(lambda: c.count_messages(args[0]))))
        show(c.put_messages(args[0], [Record(text="a")], Record()).error.message)
        show(str(thrown_by(lambda: c.count_messages("`a-b`"))))
        show(c.peek_messages(args[1], Record()).messages[0].text)
    """
    thrown, nested, quoted, body = python(azurite, script).run(name, queue).lines
    assert "`create_queue`" in thrown and "`create_queue`" in nested
    assert '"`a-b`"' in quoted
    assert body == BODY


def test_events_reach_both_languages(node, python, azurite, intercept, queue):
    def busy_once():
        replies = [azure_error(503, "ServerBusy")]
        return intercept(azurite, lambda request: replies.pop() if replies else None)

    in_node = node(busy_once(), "const c = open(); c.countMessages(args[0]); show(c.events());")
    ((event,),) = in_node.run(queue).lines
    assert (event["tag"], event["val"]["attempt"]) == ("retry", 1) and "pauseMs" in event["val"]

    in_python = python(busy_once(), "c = open(); c.count_messages(args[0]); show(c.events())")
    ((event,),) = in_python.run(queue).lines
    assert (event["tag"], event["payload"]["attempt"]) == ("retry", 1) and "pause_ms" in event["payload"]
