import pytest

from tests.support.server import problem
from tests.support.small_jobs import finished_job, job_of_pumps


def test_the_weakest_are_of_the_whole_job_and_outlive_its_data_set(server, http):
    job = job_of_pumps(server, 1010)
    weakest = http.get(f"/jobs/{job['id']}/weakest").json()["inputs"]
    assert [each["row"]["name"] for each in weakest] == [f"<i>pump {n}" for n in range(1009, 1001, -1)]
    for each in weakest:
        row, sample = each["row"], each["sample"]
        assert (sample["names"], each["is_noisy"]) == (["flow", "heat"], True)
        assert sample["values"][0][0] == pytest.approx(2 - row["input"] / 1010)
        assert all(0 < abs(noisy - clean) <= row["epsilon"] for clean, noisy in sample["values"])


def test_an_input_without_a_radius_comes_first_and_has_no_noise(server, http):
    job = finished_job(server, inputs=[[1, 0], [1, 1], [0, 1]], labels=[0, 0, 0])
    weakest = http.get(f"/jobs/{job['id']}/weakest").json()["inputs"]
    assert [(each["row"]["input"], each["is_noisy"]) for each in weakest] == [(1, False), (0, True)]


def test_a_data_set_has_no_weakest_inputs_and_a_key_sees_only_its_own(keyed):
    job = finished_job(keyed, "first-secret", scope="dataset", methods="monte-carlo", epsilon=0.1)
    path = f"/jobs/{job['id']}/weakest"
    assert keyed.http.get(path, headers={"Authorization": "Bearer first-secret"}).json() == {"inputs": []}
    problem(keyed.http.get(path, headers={"Authorization": "Bearer second-secret"}), 404)
    problem(keyed.http.get(path), 401)
