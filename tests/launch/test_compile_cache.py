def test_a_second_run_reads_the_cache_and_a_cut_entry_does_no_harm(
    smd, random_model, small_task, tmp_path
):
    random_model("paper", ("0", "1"), vectors=small_task[1]).save(tmp_path / "model")

    def run():
        env = {"SMD_CACHE_DIR": str(tmp_path), "JAX_LOG_COMPILES": "1"}
        env["JAX_COMPILATION_CACHE_DIR"] = env["JAX_COMPILATION_CACHE_MAX_SIZE"] = None
        env["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        result = smd(
            "score", f"--model={tmp_path / 'model'}", "waa wab", "wac", env=env, fresh=True
        )
        assert "Error" not in result.stderr
        return result.stdout, "cache hit for 'jit__compiled'" in result.stderr

    score, hit = run()
    assert not hit
    assert run() == (score, True)
    for entry in (tmp_path / "compiled").glob("*-cache"):
        entry.write_bytes(entry.read_bytes()[:100])
    assert run() == (score, False)
    assert run() == (score, True)
