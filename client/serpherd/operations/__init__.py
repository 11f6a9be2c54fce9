"""The client's methods. Each is a plan from one of the modules here."""

from serpherd.methods import iteration, operation
from serpherd.operations import accounts as _accounts
from serpherd.operations import fleet as _fleet
from serpherd.operations import tasks as _tasks
from serpherd.operations import tracking as _tracking


class Operations:
    search = operation(_tasks.search)
    find_anchors = operation(_tasks.find_anchors)
    results = iteration(_tasks.results)
    tasks = iteration(_tasks.tasks)
    task = operation(_tasks.task)
    events = operation(_tasks.events)
    cancel_task = operation(_tasks.cancel_task)
    retry_task = operation(_tasks.retry_task)
    redeliver = operation(_tasks.redeliver)
    batch = operation(_tasks.batch)
    cancel_batch = operation(_tasks.cancel_batch)
    export_batch = operation(_tasks.export_batch)
    overview = operation(_tasks.overview)

    track_keywords = operation(_tracking.track_keywords)
    import_keywords = operation(_tracking.import_keywords)
    export_keywords = operation(_tracking.export_keywords)
    keywords = iteration(_tracking.keywords)
    keyword = operation(_tracking.keyword)
    change_keyword = operation(_tracking.change_keyword)
    run_keyword = operation(_tracking.run_keyword)
    keyword_history = iteration(_tracking.keyword_history)
    competitors = operation(_tracking.competitors)
    delete_keyword = operation(_tracking.delete_keyword)
    track_anchor = operation(_tracking.track_anchor)
    anchors = iteration(_tracking.anchors)
    anchor = operation(_tracking.anchor)
    change_anchor = operation(_tracking.change_anchor)
    run_anchor = operation(_tracking.run_anchor)
    anchor_history = iteration(_tracking.anchor_history)
    anchor_links = operation(_tracking.anchor_links)
    delete_anchor = operation(_tracking.delete_anchor)

    servers = iteration(_fleet.servers)
    add_server = operation(_fleet.add_server)
    change_server = operation(_fleet.change_server)
    replace_server_secret = operation(_fleet.replace_server_secret)
    delete_server = operation(_fleet.delete_server)
    engines = operation(_fleet.engines)
    limit_engine = operation(_fleet.limit_engine)
    forget_pace = operation(_fleet.forget_pace)
    proxies = iteration(_fleet.proxies)
    add_proxy = operation(_fleet.add_proxy)
    import_proxies = operation(_fleet.import_proxies)
    change_proxy = operation(_fleet.change_proxy)
    delete_proxy = operation(_fleet.delete_proxy)
    change_proxies = operation(_fleet.change_proxies)
    delete_proxies = operation(_fleet.delete_proxies)

    me = operation(_accounts.me)
    rotate_webhook_secret = operation(_accounts.rotate_webhook_secret)
    usage = operation(_accounts.usage)
    api_keys = iteration(_accounts.api_keys)
    add_api_key = operation(_accounts.add_api_key)
    revoke_api_key = operation(_accounts.revoke_api_key)
    users = iteration(_accounts.users)
    add_user = operation(_accounts.add_user)
    change_user = operation(_accounts.change_user)
    delete_user = operation(_accounts.delete_user)
