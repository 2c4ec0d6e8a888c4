"""What every command owes its user. A new command is held to it without being listed here."""

import errno
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from typing import get_type_hints
from unittest.mock import Mock

import pytest
import typer

from teascout.cli import main as program
from teascout.cli.failures import in_words
from teascout.core.files import cache_dir

ROOT = typer.main.get_command(program.build_app())
REPOSITORY = Path(__file__).parents[2]
TEASCOUT = [sys.executable, "-m", "teascout"]


def leaves(command, words=()):
    if not hasattr(command, "commands"):
        return {" ".join(words): command}
    found = [leaves(inner, (*words, name)) for name, inner in command.commands.items()]
    return {name: leaf for part in found for name, leaf in part.items()}


COMMANDS = leaves(ROOT)


def assert_parses(line):
    """The options of a line that begins `teascout` exist, and each has its value."""
    words = shlex.split(re.split(r" [|>&]", line)[0], comments=True)[1:]
    command = ROOT
    while words and words[0] in getattr(command, "commands", ()):
        command = command.commands[words.pop(0)]
    _, left_over, _ = command.make_parser(typer.Context(command)).parse_args(words)
    assert not left_over, line


@pytest.fixture
def call(monkeypatch, capfd, tmp_path):
    """Runs the program in this process, and gives its exit status and what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr(program, "gc", Mock())
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGALRM)}

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["teascout", *words])
        signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"{words} does not end"))
        signal.alarm(120)
        with pytest.raises(SystemExit) as end:
            program.main()
        return end.value.code, *capfd.readouterr()

    yield run
    signal.alarm(0)
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.mark.parametrize("name", COMMANDS)
def test_help_explains_each_option_and_has_an_example(name):
    command = COMMANDS[name]
    assert [each.name for each in command.params if not each.help] == []
    examples = re.findall(r"Example: .*?(teascout [a-z].*)", command.help)
    assert examples
    for example in examples:
        assert example.startswith(f"teascout {name}")
        assert_parses(example)


def test_the_manual_uses_only_commands_and_options_that_exist():
    pages = [REPOSITORY / "README.md", *REPOSITORY.glob("docs/*.md")]
    text = "".join(page.read_text("utf-8") for page in pages).replace("\\\n", "")
    blocks = "".join(re.findall(r"```(?:sh|console)\n(.*?)```", text, re.DOTALL))
    lines = re.findall(r"(?:^|\$ |bin/)(teascout [a-z].*)", blocks, re.MULTILINE)
    assert len(lines) > len(COMMANDS)
    for line in lines:
        assert_parses(line)


@pytest.mark.parametrize("wrong", ["notes.txt", "notes.txt/inside"])
@pytest.mark.parametrize("name", COMMANDS)
def test_a_wrong_path_gets_a_message_and_harms_nothing(name, wrong, call):
    notes = Path("notes.txt")
    notes.write_bytes(b"\xff not what any command wants")
    hints = get_type_hints(COMMANDS[name].callback)
    paths = [each for each in COMMANDS[name].params if "Path" in str(hints[each.name])]
    # These two are read first, and would keep the other paths from being tried.
    for given in (paths, [each for each in paths if each.name not in ("config", "model")]):
        words = [word for each in given for word in (*each.opts[:1], wrong) if word != each.name]
        status, out, err = call(*name.split(), *words)
        assert status in (1, 2)
        assert re.search(r"^(teascout: |Error: |failed )", out + err, re.MULTILINE)
    assert notes.read_bytes() == b"\xff not what any command wants"


def test_a_tilde_that_the_shell_left_means_home(call, tmp_path):
    os.environ["HOME"] = str(tmp_path / "home")
    for words in (["--data-dir=~/field"], ["--data-dir", "~/field"]):
        assert f"{tmp_path}/home/field holds no log" in call("log", *words)[2]


def test_the_starter_has_a_name_that_a_users_own_folder_outranks(call):
    camera = ["camera", "--size", "640x480", "--focal", "24"]
    assert call(*camera, "--model", "starter") == call(*camera)
    Path("starter").mkdir()
    assert "starter has no manifest.json" in call(*camera, "--model", "starter")[2]


def test_ctrl_c_is_quiet_even_when_a_library_turns_it_into_an_error(call, monkeypatch):
    def loading(*_):
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise ImportError("initialization failed") from None

    monkeypatch.setattr("teascout.bundle.store.listing", loading)
    assert call("model", "list") == (130, "", "")


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*TEASCOUT, "--version"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_results_that_do_not_fit_on_the_disk_are_a_failure():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*TEASCOUT, "--version"], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1
    assert re.fullmatch(b"teascout: No space left.*\n", done.stderr)


@pytest.mark.parametrize(
    ("error", "fix"),
    [
        (ModuleNotFoundError(name="torch"), r'pip install "\.\[train\]"'),
        (ModuleNotFoundError(name="cv2"), "never on a Jetson"),
        (ModuleNotFoundError(name="pyarrow.parquet"), r"\[parquet\]"),
        (ImportError("libGL.so.1: cannot open", name="cv2"), "libGL.*doctor"),
        (OSError(errno.EROFS, "Read-only file system", "out"), "^out: Read-only.*another place"),
        (MemoryError(), "out of memory"),
    ],
)
def test_a_failure_comes_with_its_fix(error, fix):
    assert re.search(fix, in_words(error))


def test_an_unwritable_cache_says_how_to_move_it():
    error = PermissionError(errno.EACCES, "Permission denied", str(cache_dir("graphs")))
    assert "TEASCOUT_CACHE" in in_words(error)


def test_a_fault_of_our_own_keeps_its_traceback():
    assert in_words(KeyError("x")) is None
    assert in_words(ImportError(name="teascout.core")) is None
