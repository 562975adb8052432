"""No option that is given twice is silently dropped."""

import pytest
import typer

from bench.cli import app


def flags_by_command(command, path=()):
    options = [each for each in command.params if each.opts[0].startswith("--")]
    flags = [each.opts[0] for each in options if not (each.is_flag or each.multiple)]
    found = {path: flags} if flags else {}
    for name, inner in getattr(command, "commands", {}).items():
        found |= flags_by_command(inner, (*path, name))
    return found


FLAGS = flags_by_command(typer.main.get_command(app))
PLAN = ("run", "--methods", "nnpu", "--datasets", "digits", "--dry-run")


@pytest.mark.parametrize("path", FLAGS, ids=" ".join)
def test_every_command_refuses_two_values(cli, path):
    for flag in {FLAGS[path][0], FLAGS[path][-1]}:
        result = cli(*path, flag, "a", f"{flag}=b", verbatim=True)
        assert result.code == 2
        assert f"{flag} is given twice" in result.err


def test_a_list_that_is_given_twice_gets_the_remedy(cli):
    assert "with commas" in cli(*PLAN, "--methods", "vpu", verbatim=True).err


def test_the_same_value_twice_loses_nothing(cli):
    assert cli(*PLAN, "--methods", "nnpu", "--dry-run", verbatim=True).code == 0


def test_a_setting_takes_one_value(cli):
    assert "lr is given twice" in cli(*PLAN, "--set", "lr=0.1", "--set", "lr=0.2").err


def test_a_folder_before_the_subcommand_is_not_dropped(cli):
    assert "does not exist" in cli("data", "--data-dir", "nowhere", "fetch", "alzheimer").err
