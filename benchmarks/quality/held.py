"""The face and shoe tasks that are set aside. Whoever tunes a method should not read on."""

DOODLED = {"hat": "child", "glasses": "cartoon", "curly": "scratchy", "laugh": "careful"}
FS2K = {
    "fringe": (575, 92, 869, 650),
    "turned-left": (338, 107, 881, 644),
    "bald": (236, 428, 830, 152),
}
SHOES = {
    "high-heel": "143-2 110-1 257-2 188-1",
    "tall-boot": "206-1 053-1 161-2 245-3",
    "ankle-boot": "209-3 269-2 287-1 197-2",
    "flat": "170-1 023-1 077-1 020-2",
}
