"""Signs as AWS's own libraries do, for the keys, time and host on standard input."""

# These libraries ship no type information.
# mypy: ignore-errors

import json
import sys
from base64 import urlsafe_b64decode
from datetime import datetime
from urllib.parse import parse_qsl, urlsplit

from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import CredentialProvider, Credentials
from freezegun import freeze_time

given = json.load(sys.stdin)
credentials = Credentials(given["id"], given["secret"], given["token"])


class Fixed(CredentialProvider):
    def load(self) -> Credentials:
        return credentials


with freeze_time(datetime.strptime(given["date"], "%Y%m%dT%H%M%S%z")):
    if given["host"] is None:
        token, _ = MSKAuthTokenProvider.generate_auth_token_from_credentials_provider(
            given["region"], Fixed()
        )
        url = urlsafe_b64decode(token + "==").decode()
    else:
        action = {"Action": "kafka-cluster:Connect"}
        request = AWSRequest("GET", f"https://{given['host']}/", params=action)
        SigV4QueryAuth(credentials, "kafka-cluster", given["region"], expires=900).add_auth(request)
        url = str(request.url)

json.dump({"host": urlsplit(url).netloc, **dict(parse_qsl(urlsplit(url).query))}, sys.stdout)
