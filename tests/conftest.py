import signal

from hypothesis import HealthCheck, settings

# A loaded machine is slow, and no test may fail for that.
settings.register_profile("untimed", deadline=None, suppress_health_check=[HealthCheck.too_slow], derandomize=True)
settings.load_profile("untimed")


# A shell's background job ignores Ctrl-C, and `nohup` a hang-up. The processes that tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
if hasattr(signal, "SIGHUP"):
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
