import pytest

from gangline.kube import ApiError, Patch, connect
from gangline.model.errors import GanglineError
from gangline.model.resources import JOB, POD

pytestmark = pytest.mark.usefixtures("pauses")


async def test_a_list_is_read_page_by_page_under_the_same_selector(server, client):
    server.lists(7, {"n": 1}, {"n": 2}, more="a+b/=")
    server.answers({"metadata": {"continue": "next"}, "items": None})
    server.lists(7, {"n": 3})
    assert await client.items(POD, dict, "ns", {"labelSelector": "a=b"}) == [{"n": 1}, {"n": 2}, {"n": 3}]
    assert [each.query["continue"] for each in server.seen] == ["", "a+b/=", "next"]
    assert all(each.query["labelSelector"] == "a=b" and each.query["limit"] for each in server.seen)


@pytest.mark.parametrize("code", [429, 500, 503])
async def test_a_busy_server_is_asked_again_after_longer_and_longer_pauses(server, client, pauses, code):
    for _ in range(4):
        server.refuses(code)
    server.answers({"n": 1})
    assert await client.get(POD, "ns", "a", dict) == {"n": 1}
    assert pauses == sorted(pauses)
    assert 0 < pauses[0] < pauses[3]


@pytest.mark.parametrize(("header", "least", "most"), [("7", 7, 7), ("86400", 60, 60), ("soon", 0, 1)])
async def test_retry_after_is_honoured_within_reason(server, client, pauses, header, least, most):
    server.refuses(429, headers={"Retry-After": header})
    server.answers({})
    await client.request("GET", "/")
    assert least <= pauses[0] <= most


async def test_a_server_that_stays_busy_is_given_up_with_its_message(server, client):
    for _ in range(5):
        server.refuses(503, "etcd is away")
    with pytest.raises(ApiError, match="etcd is away") as caught:
        await client.request("GET", "/")
    assert caught.value.transient


async def test_a_write_is_sent_again_after_a_lost_connection(server, client):
    server.hangs_up()
    server.answers({})
    await client.create(JOB, {"metadata": {"namespace": "ns", "name": "a"}})
    first, second = server.seen
    assert first == second
    assert (first.method, first.path) == ("POST", "/apis/batch/v1/namespaces/ns/jobs")
    assert (first.body["apiVersion"], first.body["kind"]) == ("batch/v1", "Job")


async def test_a_server_that_never_answers_is_named(server, client):
    for _ in range(5):
        server.hangs_up()
    with pytest.raises(ApiError, match=f"Cannot reach the cluster at {server.url}") as caught:
        await client.request("POST", "/", {})
    assert caught.value.code == 0


@pytest.mark.parametrize("code", [302, 400, 403, 404, 409, 422])
async def test_a_firm_refusal_is_raised_at_once(server, client, code):
    server.refuses(code, "because", headers={"Location": "/elsewhere"})
    with pytest.raises(ApiError, match="because") as caught:
        await client.request("GET", "/")
    assert (caught.value.code, caught.value.reason, caught.value.transient) == (code, "Why", False)
    assert len(server.seen) == 1


@pytest.mark.parametrize(("body", "said"), [("<p>Denied</p>", "Denied"), ("", "403 Forbidden")])
async def test_a_proxys_refusal_is_shown_too(server, client, body, said):
    server.answers(body, 403)
    with pytest.raises(ApiError, match=said):
        await client.request("GET", "/")


async def test_an_answer_that_is_not_kubernetes_names_the_server(server, client):
    for read in (client.get(POD, "ns", "a", dict), client.items(POD, dict), client.served("v1")):
        server.answers("<p>Please log in</p>")
        with pytest.raises(GanglineError, match=f"Cannot read the answer of {server.url}"):
            await read


async def test_what_is_absent_is_no_error(server, client):
    server.refuses(404)
    server.refuses(404)
    assert await client.get(POD, "ns", "a", dict) is None
    assert await client.served("ray.io/v1") == []


async def test_discovery_leaves_out_subresources(server, client):
    names = ("jobs", "jobs/status")
    server.answers({"resources": [{"name": name, "kind": "Job", "namespaced": True} for name in names]})
    assert await client.served("batch/v1") == [JOB]


@pytest.mark.parametrize("code", [200, 404, 409])
async def test_a_delete_names_the_uid_and_is_content_if_that_object_is_gone(server, client, code):
    server.answers({}, code)
    await client.delete(POD, "ns", "a", "u1")
    assert server.seen[0].body["preconditions"] == {"uid": "u1"}


@pytest.mark.parametrize("form", Patch)
async def test_a_patch_declares_its_form(server, client, form):
    server.answers({})
    await client.patch(POD, "ns", "a", {}, form=form, subresource="status")
    [seen] = server.seen
    assert (seen.path, seen.headers["Content-Type"]) == ("/api/v1/namespaces/ns/pods/a/status", form)


async def test_a_cookie_from_a_proxied_pod_is_never_sent_on(server, write_kubeconfig):
    by_name = server.url.replace("127.0.0.1", "localhost")
    async with connect(write_kubeconfig(cluster={"server": by_name})) as api:
        for _ in range(2):
            server.answers({}, headers={"Set-Cookie": "session=theirs; Path=/"})
            await api.request("GET", "/")
    assert "Cookie" not in server.seen[1].headers


@pytest.mark.parametrize("code", [200, 403])
async def test_a_server_that_answers_with_a_web_page_is_called_that(server, client, code):
    server.answers("<html><body>Please log in</body></html>", code)
    with pytest.raises(GanglineError, match="web page"):
        client.read(await client.request("GET", "/version"), dict)


async def test_a_write_that_a_server_forbids_before_it_has_read_its_roles_is_sent_again(server, client):
    forbidden = 'jobs is forbidden: User "a" cannot create resource "jobs"'
    missing = ': RBAC: clusterrole.rbac.authorization.k8s.io "{}" not found'
    server.refuses(403, forbidden + missing.format("system:basic-user"))
    server.answers({})
    server.refuses(403, forbidden + missing.format("misspelt"))
    await client.request("POST", "/", {})
    with pytest.raises(ApiError, match="misspelt") as caught:
        await client.request("POST", "/", {})
    assert not caught.value.transient
