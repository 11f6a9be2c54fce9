"""Kills processes at random under load, and judges the outcome from outside. Internal.

| File          | Its job                                           |
|---------------|---------------------------------------------------|
| `faults.py`   | what is killed, and when                          |
| `client.py`   | submits and cancels, and notes each promise       |
| `workers.py`  | scrape, misbehave, and count what they were given |
| `receiver.py` | takes webhooks and verifies their signatures      |
| `remains.py`  | what the stores and the logs hold afterwards      |
| `verdict.py`  | compares the promises with what happened          |
| `run.py`      | wires them to a stack                             |

A seed fixes the faults, the requests and each attempt's fate, but not the timing of the processes.
"""
