"""The record under a running server, with real signals, git and pre-commit."""

import os
import random
import shutil
import signal
import sys
from pathlib import Path

import pytest
import yaml

from potato_engine import Label, Project
from tests.people.projects import Annotator, card_text, make, reply, reviews, serving, truth
from tests.support.repository import ACTS, Repository

HOOKS = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())


@pytest.fixture
def repository(tmp_path):
    (tmp_path / "project").mkdir()
    config = make(tmp_path / "project", reviews(600), humans={"audit_rate": 0.5})
    repository = Repository(config.parent)
    repository.config = config
    repository.commit()
    return repository


def give(server, count, wrongly=False):
    """Label as the page does. Returns the ids that the server acknowledged."""
    person, given = Annotator(server.links["a"]), []
    cards = person.sync()["cards"]
    while cards and len(given) < count:
        wrong = "neutral" if truth(card_text(cards[0])) == "positive" else "positive"
        given.append(cards[0]["id"])
        cards = person.sync(reply(cards[0], wrong if wrongly else ""))["cards"]
    assert len(given) == count
    return given


def certify(repository):
    desk = Project(repository.config).desk()
    while tasks := desk.tasks(sheet=True):
        desk.submit([Label(task.id, "sentiment", truth(task.fields["text"])) for task in tasks])
    assert desk.advance()["contracts"][0]["state"] == "met"


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_audits_that_refute_the_claim_reach_ci_however_the_server_ends(repository, ending):
    certify(repository)
    new = repository.folder.with_name("new.jsonl")
    new.write_text((repository.folder / "items.jsonl").read_text().replace('"r', '"n').replace("kettle", "toaster"))
    Project(repository.config).apply(new)
    repository.commit()
    with serving(repository.config, "--annotator", "a") as server:
        give(server, 40, wrongly=True)
        server.process.send_signal(ending)
        server.process.wait()
    repository.commit()
    assert repository.clone().status()["contracts"][0]["state"] == "violated"


def test_a_push_through_the_hook_loses_no_label_of_a_running_server(repository, tmp_path):
    hook = HOOKS[0] | {"language": "system", "stages": ["pre-commit", "pre-push"]}
    hooks = {"default_install_hook_types": hook["stages"], "repos": [{"repo": "local", "hooks": [hook]}]}
    (repository.folder / ".pre-commit-config.yaml").write_text(yaml.safe_dump(hooks))
    repository.commit()
    certify(repository)
    before = repository.labelled()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = {"PATH": path, "PRE_COMMIT_HOME": str(tmp_path / "cache")}
    repository.git("-c", "alias.hooks=!pre-commit install", "hooks", **variables)
    repository.git("init", "--bare", tmp_path / "remote.git")
    with serving(repository.config, "--annotator", "a") as server:
        new = repository.folder.with_name("new.jsonl")
        new.write_text((repository.folder / "items.jsonl").read_text().replace('"r', '"n').replace("kettle", "iron"))
        Project(repository.config).apply(new)
        give(server, 5)
        repository.git("add", "config.state")
        give(server, 5)
        (repository.folder / "README.md").write_text("# Kettle reviews\n")
        repository.git("add", "README.md")
        repository.git("commit", "-m", "Describe the data", **variables)
        repository.git("push", tmp_path / "remote.git", "main", **variables)
        give(server, 15)
    assert list((tmp_path / "cache").glob("patch*")), "pre-commit put no unstaged change aside"
    repository.git("add", "config.state")
    repository.git("commit", "-m", "Label", **variables)
    status = repository.clone().status()
    assert status["human_labels"] == len(before) + 25 and status["contracts"][0]["alpha_spent"] > 0


def test_a_stash_is_popped_although_labels_came_in_between(repository):
    with serving(repository.config, "--annotator", "a", "--rest") as server:
        given = give(server, 1)
        repository.commit()
        given += give(server, 5)
        repository.git("stash")
        given += give(server, 5)
        repository.git("stash", "pop")
        given += give(server, 5)
        shutil.rmtree(repository.folder / "config.state" / "record")
        given += give(server, 1)
        server.process.kill()
    repository.commit()
    assert repository.clone().labelled() == set(given)


@pytest.mark.parametrize("seed", range(2))
def test_labelling_kills_and_git_in_any_order_end_with_every_acknowledged_label(repository, seed):
    rng, given = random.Random(seed), []
    repository.git("tag", "first")
    for _ in range(3):
        with serving(repository.config, "--annotator", "a", "--rest") as server:
            for _ in range(6):
                given += give(server, rng.randint(1, 4))
                for words in rng.choice(ACTS):
                    repository.git(*words, check=False)
            given += give(server, 1)
            server.process.send_signal(rng.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGHUP]))
            server.process.wait()
        repository.commit()
        assert repository.clone().labelled() == set(given)
        for words in rng.choice(ACTS):
            repository.git(*words, check=False)
    assert repository.labelled() == set(given) and len(set(given)) == len(given)
