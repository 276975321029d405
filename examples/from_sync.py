"""Fan out from a program with no event loop. Each call blocks, and each job gets a thread.

python examples/from_sync.py
"""

import callboard.sync


def is_prime(number: int) -> bool:
    return all(number % divisor for divisor in range(2, number))


with callboard.sync.open_runtime() as rt:
    session = rt.session("primes")
    checks = session.map(is_prime, range(2, 100), limit=4, key="check")  # Fan out.
    for line in session.run("echo A command runs meanwhile").follow():
        print(line, end="")
    print(f"{sum(checks.results())} primes below 100")  # Fan in.
