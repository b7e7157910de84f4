"""The limits on the number of a task's XComs and of the files in its code."""

import io
import tarfile

import pytest

from kubedag.agent import archive, xcom
from kubedag.agent.errors import BadCode, BadXCom
from kubedag.protocol import result as results


def test_a_result_with_too_many_or_too_long_keys_is_refused_on_both_sides():
    def arrives(keys):
        return results.decode(results.encode(results.Result("success", xcoms=dict.fromkeys(keys, b"1")))) is not None

    assert arrives(map(str, range(results.MAX_XCOMS))) and arrives(["k" * results.MAX_KEY_LENGTH])
    assert not arrives(map(str, range(results.MAX_XCOMS + 1))) and not arrives(["k" * (results.MAX_KEY_LENGTH + 1)])
    with pytest.raises(BadXCom, match="250"):
        xcom.check_key("k" * (results.MAX_KEY_LENGTH + 1))
    with pytest.raises(BadXCom, match=r"10,?000"):
        xcom.check_total("k", 1, results.MAX_XCOMS + 1)


def test_code_is_unpacked_only_up_to_its_limit_of_entries(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_ARCHIVE_ENTRIES", 5)
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as files:
        for number in range(20):
            files.addfile(tarfile.TarInfo(str(number)), io.BytesIO())
    with pytest.raises(BadCode, match="5 files"):
        archive.unpack(packed.getvalue(), str(tmp_path))
    assert len(list(tmp_path.iterdir())) == 5
