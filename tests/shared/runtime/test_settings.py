import pytest

from serpherd_core.runtime.settings import Settings, SettingsError, broker_urls, load

GOOD = {
    "SERPHERD_AMQP_URL": "amqp://h",
    "SERPHERD_MONGO_URL": "mongodb://h/db",
    "SERPHERD_MYSQL_URL": "mysql://h/db",
    "SERPHERD_REDIS_URL": "redis://h",
    "SERPHERD_SECRET_KEY": "0123456789abcdef" * 2,
}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SERPHERD_SECRET_KEY", ""),
        ("SERPHERD_SECRET_KEY", "too-short-0123456789"),
        ("SERPHERD_SECRET_KEY", "ab" * 32),
        ("SERPHERD_MONGO_URL", "mongodb://user:hunter2@host"),
        ("SERPHERD_AMQP_URL", "amqp://user:hunter2@a,,b:x"),
        ("SERPHERD_LEASE_SECONDS", "nan"),
        ("SERPHERD_WEBHOOK_RETRY_SECONDS", "5,soon"),
        ("SERPHERD_ALLOW_NETWORKS", "10.0.0.0/99"),
        ("AUTO_MIGRATE_DATABASE", "maybe"),
        ("WEBHOOK_UPDATE_SEARCH_RESULT", "callbacks:8001"),
    ],
)
def test_a_bad_setting_is_named(name, value, tmp_path, monkeypatch):
    lines = [f"{key}={text}" for key, text in (GOOD | {name: value, "OTHER": "1"}).items()]
    (tmp_path / ".env").write_text("\n".join(lines))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SettingsError, match=rf"^{name}: [^\n]+$") as refusal:
        load(Settings)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "setting", ["amqp://u:p,w@a,b:5673/v", "amqp://u:p,w@a/v, amqp://u:p,w@b:5673/v"]
)
def test_the_broker_may_have_several_nodes(setting):
    assert broker_urls(setting) == ["amqp://u:p,w@a/v", "amqp://u:p,w@b:5673/v"]
