import sys

import pytest

from ngcellboost.errors import InputError
from ngcellboost.labels.store import LabelStore


@pytest.mark.parametrize(
    "url",
    ["secret", "mysql://ana:secret@/cells", "postgresql+none://ana:secret@/cells", "postgresql://:secret/"],
)
def test_a_url_that_names_no_store_is_one_sentence_without_its_password(url):
    with pytest.raises(InputError, match="not a database's address") as refusal:
        LabelStore(url)
    assert "secret" not in str(refusal.value)


def test_a_missing_driver_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(InputError, match=r"extra \[postgres\]"):
        LabelStore("postgresql+psycopg:///cells")
