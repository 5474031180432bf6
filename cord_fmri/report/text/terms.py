"""What the pages' terms mean. A page gives each meaning before it first uses the term."""

POOR_ICC = 0.4

SCALE = "1 is identical, 0 is chance"
AGREEMENT = f"Agreement is the adjusted Rand index (ARI) of two scans' networks: {SCALE}."
EXPLAINED = (
    "“Explained” is the share of the variation in the retest's connections that the networks "
    "account for; more networks explain more, so compare only equal numbers of them."
)
RETEST_R = "Retest r correlates a method's estimate of the connections with the retest's."
ERROR_RATIO = (
    "The error ratio is an estimate's squared error in the retest, over that of the matrix as it "
    "was measured; lower is better, but a poor retest lowers it too."
)
MATRICES = (
    "Estimates compare only if they are of the same matrix: denoised, or also whitened, which is "
    "freed of each volume's dependence on those before it."
)
WITHIN = "Parts of one session agree more than two sessions would."
DICE = "Overlap is Dice's coefficient of a network in two scans: 1 is the same, 0 is none."
CONFIDENCE = "A region's confidence is its estimated chance of keeping its network in another scan."
EFFECTIVE = "Effective samples are the independent volumes that a scan is worth."
MOTION = "Motion is the mean framewise displacement: how far the head moved between two volumes."
KEPT = "“Cortex kept” is the share of the cortex that has the same network in both maps."
MAP_SCORES = (
    "“Explained” is the share of the variation in the retest's distant connections that the "
    "networks account for, and homogeneity is its mean correlation within them."
)
AREA = "Area is a network's share of the cortex, from stretches of the scan of one fixed length."
ICC = (
    "The intraclass correlation (ICC) says how well a measure tells people apart again in their "
    f"retest: 1 is perfectly, and under {POOR_ICC} is poorly."
)
NETWORK_MEASURES = (
    "Connectivity is the mean of Fisher's z of the correlations. Segregation is a network's "
    "connectivity within, minus that with the others, as a share of the former."
)
D = "d is the effect in standard deviations."
POOLED = "Pooled networks and estimates borrow from the other people's first sessions."
