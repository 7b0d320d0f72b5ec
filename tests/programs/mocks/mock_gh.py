"""Stands for `gh api`, with a pull request's comments in the JSON file that $COMMENTS names.
The token "read-only" cannot write, and only "personal" has a user."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("verb", choices=["api"])
parser.add_argument("path")
parser.add_argument("--method", default="GET")
parser.add_argument("--jq")
parser.add_argument("--field", choices=["body=@-"])
parser.add_argument("--paginate", action="store_true")
parser.add_argument("--silent", action="store_true")
request = parser.parse_args()

store, token = Path(os.environ["COMMENTS"]), os.environ["GH_TOKEN"]
comments = json.loads(store.read_text())
person, bot = {"login": "me", "type": "User"}, {"login": "github-actions[bot]", "type": "Bot"}
issues = "repos/OWNER/project/issues"


def answer(value):
    subprocess.run(["jq", "-r", request.jq], input=json.dumps(value), text=True, check=True)


def read_body():
    body = sys.stdin.read()
    return body if len(body) <= 65536 else sys.exit("gh: HTTP 422")


if (request.path == "user" and token != "personal") or (request.field and token == "read-only"):
    print('{"message": "Resource not accessible by integration"}')
    sys.exit("gh: HTTP 403")
elif request.path == "user":
    answer(person)
elif (request.method, request.path) == ("GET", f"{issues}/7/comments?per_page=100"):
    # gh filters each page by itself.
    for start in range(0, len(comments) if request.paginate else 1, 100):
        answer(comments[start : start + 100])
elif (request.method, request.path) == ("POST", f"{issues}/7/comments"):
    user = person if token == "personal" else bot
    comments.append({"id": len(comments), "user": user, "body": read_body()})
elif request.method == "PATCH":
    comments[int(request.path.removeprefix(f"{issues}/comments/"))]["body"] = read_body()
else:
    sys.exit("gh: HTTP 404")
store.write_text(json.dumps(comments))
