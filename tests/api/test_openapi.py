"""The OpenAPI document and the topics' schemas, against what the service really says."""

import json
import subprocess
import sys
from pathlib import Path

import jsonschema_rs
import pytest

from tests.api import services
from tests.support.topics import read, send_to, wait_for

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_schemathesis_finds_no_5xx_and_no_reply_outside_the_document(tmp_path, models):
    """On a state of its own, which knows the ids of the document's examples."""
    with services.embedded(tmp_path, models) as service:
        common = {"question_id": "q7", "skill_ids": ["ratios"], "class_id": "7b", "answer": "3:2"}
        service.send([services.answer(student_id, False, **common) for student_id in ("ada", "ben", "cai") * 4])
        command = [Path(sys.executable).with_name("st"), "run", f"{service.client.base_url}/openapi.json"]
        command += ["--checks", CHECKS, "--phases", "examples,coverage,fuzzing", "--max-examples", "10", "--seed", "0"]
        command += ["--exclude-path", "/v1/alerts"]  # It never ends.
        command += ["--header", f"Authorization: Bearer {services.secret('admin')}"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        assert "Traceback" not in service.output


def test_every_route_of_ours_has_examples_that_fit_its_schemas(embedded):
    document = embedded.get("/openapi.json")
    operations = [each for path, methods in document["paths"].items() if "/v1/" in path for each in methods.values()]
    assert len(operations) >= 15
    for operation in operations:
        for message in filter(None, (operation.get("requestBody"), operation["responses"]["200"])):
            media = next(iter(message["content"].values()))
            jsonschema_rs.validate(media["schema"] | {"components": document["components"]}, media["example"])


@pytest.mark.parametrize("topic", ["actions", "predictions", "alerts", "rejected", "log"])
def test_a_topics_records_fit_its_schema(workers, topic):
    if topic == "rejected":
        send_to(workers.kafka, 0, [(None, b"{")])
        wait_for(workers.kafka, topic, 1)
    validator = jsonschema_rs.validator_for(workers.get(f"/schemas/{topic}.json"))
    records = [json.loads(record.value) for record in read(workers.kafka, topic) if record.value]
    assert records
    assert all(validator.is_valid(record) for record in records if "erase" not in record)
    assert not validator.is_valid({})
