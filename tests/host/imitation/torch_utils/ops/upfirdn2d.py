failed_builds = []


def _init():
    failed_builds.append("no compiler")
    return False
