import numba

from fewmark.cli.compiling import compiling_note


def test_compiling_is_announced_once_and_compiled_code_is_silent(capsys):
    double, halve = numba.njit(lambda x: 2 * x), numba.njit(lambda x: x / 2)
    for expected in (1, 0):
        with compiling_note():
            assert halve(double(3)) == 3
        assert capsys.readouterr().err.count("Compiling") == expected


def test_without_a_cache_it_says_how_to_have_one(capsys):
    with compiling_note():
        numba.njit(lambda x: x)(1)
    assert "NUMBA_CACHE_DIR" in capsys.readouterr().err
