"""Submit and approve with the client that openapi-python-client makes. It prints what the test compares."""

import io
import json
import sys

from generated import AuthenticatedClient
from generated.api.runs import decide_run, get_run_file, submit_run
from generated.models import DecisionRequest, DecisionRequestDecision, RunForm, RunRequest
from generated.types import File

url, submitter_token, approver_token, sheet, document = sys.argv[1:]
submitter, approver = AuthenticatedClient(url, submitter_token), AuthenticatedClient(url, approver_token)

run = RunRequest(sheet=sheet, document=json.loads(document))
report = submit_run.sync(client=submitter, body=run)
decision = DecisionRequest(decision=DecisionRequestDecision.APPROVE, basis=report.basis)
approved = decide_run.sync(report.id, client=approver, body=decision)

upload = File(io.BytesIO(bytes([0, 255, 10])), "raw.bin")
with_file = submit_run.sync(client=submitter, body=RunForm(run=run, attachment=[upload]))
stored = get_run_file.sync(with_file.id, "attachment.1", client=submitter)
print(json.dumps([report.verdict, approved.verdict, list(stored.payload.read())]))
