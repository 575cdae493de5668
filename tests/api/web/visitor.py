"""The console without a browser: a client that keeps cookies and fills in the forms that pages show."""

import html
import re

import httpx


class Visitor(httpx.Client):
    def __init__(self, url, token=None, **options):
        super().__init__(base_url=url, follow_redirects=True, timeout=60, verify=False, **options)
        if token:
            assert self.send_form("/", "/sign-in", token=token).is_success

    def hidden(self, page, action):
        """The hidden fields of a form on a page, which is a path or an answer."""
        markup = (self.get(page) if isinstance(page, str) else page).text
        forms = [
            form for form in re.findall('<form method="post".*?</form>', markup, re.S) if f'action="{action}"' in form
        ]
        assert forms, f"no form for {action}"
        fields = re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', forms[0])
        return {name: html.unescape(value) for name, value in fields}

    def send_form(self, page, action, files=None, **typed):
        return self.post(action, data=self.hidden(page, action) | typed, files=files)

    def send_anyway(self, action, files=None, **typed):
        """Post with this session's token, whether or not any page offers the form."""
        return self.post(action, data=self.hidden("/log", "/sign-out") | typed, files=files)

    def read(self, path, **query):
        """The words of a page that opens."""
        return words(self.get(path, params=query or None), 200)

    @property
    def signed_in(self):
        return self.get("/log", follow_redirects=False).status_code == 200


def words(response, status=200):
    """What a person reads in an answer that has this status."""
    text = " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text.partition("<main")[2])).split())
    assert response.status_code == status, text
    return text
