"""The face and shoe tasks that are set aside. Whoever tunes a method should not read on."""

DOODLED = {"hat": "child", "glasses": "cartoon", "curly": "scratchy", "laugh": "careful"}
FS2K = {
    "fringe": (575, 92, 869, 650),
    "turned-left": (338, 107, 881, 644),
    "bald": (236, 428, 830, 152),
}
