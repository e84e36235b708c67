import random

import pytest

from streams.kafka.assignor import Claim, share_out


def claim(held="", assigned=""):
    return Claim(set(map(int, held)), set(map(int, held + assigned)))


@pytest.mark.parametrize(
    ("partitions", "claims", "expected"),
    [
        pytest.param(4, [claim("0123"), claim(assigned="01")], ["23", "01"], id="back after the restore"),
        pytest.param(4, [claim("23", "01"), claim(assigned="01")], ["23", "01"], id="back during the restore"),
        pytest.param(4, [claim("0123"), claim("01")], ["23", "01"], id="woken from a freeze"),
        pytest.param(6, [claim("014"), claim("235"), claim(assigned="01")], ["04", "23", "15"], id="long away"),
        pytest.param(5, [claim("034"), claim("12")], ["034", "12"], id="uneven, and nothing moves"),
        pytest.param(1, [claim("0"), claim()], ["0", ""], id="a spare worker"),
    ],
)
def test_partitions_stay_where_they_are_open_and_go_back_to_their_folders(partitions, claims, expected):
    shares = share_out(partitions, dict(zip("abc", claims, strict=False)))
    assert ["".join(map(str, sorted(share))) for _, share in sorted(shares.items())] == expected


def test_whatever_is_claimed_each_partition_has_one_worker_and_the_shares_are_even():
    chance = random.Random(1)
    for _ in range(300):
        partitions, members = chance.randrange(10), "abcdef"[: chance.randint(1, 6)]
        claims = {each: claim(*(chance.sample("0123456789", chance.randrange(9)) for _ in "ab")) for each in members}
        shares = share_out(partitions, claims).values()
        assert sorted(number for share in shares for number in share) == list(range(partitions))
        assert max(map(len, shares)) - min(map(len, shares)) <= 1
