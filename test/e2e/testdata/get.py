"""Prints the address that a URL leads to and the page there, as soon as there is one."""
import sys
import time
import urllib.request

for _ in range(120):
    try:
        with urllib.request.urlopen(sys.argv[1], timeout=30) as page:
            print(page.url, page.read().decode())
            break
    except OSError as error:
        print(error)
        time.sleep(1)
else:
    sys.exit(1)
