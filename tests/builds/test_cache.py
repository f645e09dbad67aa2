import os

from kbisect.builds import cache


def test_the_entries_used_longest_ago_are_evicted_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setenv("KBISECT_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "LARGEST", 250)
    store, folders = cache.Cache(), {}
    for used, key in [(3, "a"), (1, "b"), (2, "c")]:
        folders[key] = store.entry("builds", key, lambda to: (to / "file").write_text("x" * 100))
        os.utime(folders[key] / ".kbisect-manifest", (used, used))

    with store.in_use():
        assert [key for key, folder in folders.items() if folder.exists()] == ["a", "c"]
