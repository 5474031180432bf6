"""What the pages' terms mean. A page gives each of these before, or as, it first uses the term."""

POOR_ICC = 0.4

RETEST_R = (
    "Retest r correlates the estimated connections with those measured in the retest. A stranger's "
    "scan usually scores lower, though above 0, since all brains are alike."
)
EXPLAINED = (
    "“Explained” is the share of the variation in the retest's connections that the networks "
    "account for. More networks tend to explain more, so unequal numbers of them are stated."
)
ARI = (
    "The adjusted Rand index (ARI) compares the networks of two scans: 1 is identical and 0 is "
    "chance."
)
SHARED_ARI = (
    "Networks that start from a template have a high ARI between strangers too, so it says "
    "nothing of a person without the strangers' beside it."
)
ERROR_RATIO = (
    "The error ratio is an estimate's squared error in the retest, over that of the matrix as it "
    "was measured; lower is better. It only compares methods: a poor retest lowers it too."
)
MATRICES = (
    "Scores of the denoised matrix do not compare with those of the whitened one, whose series "
    "were also freed of their autocorrelation."
)
AS_MEASURED = (
    "Beside it is the r of the matrix that the method started from. For CORD, the published "
    "algorithm, that is the matrix of the prewhitened series, so compare only within a row."
)
NO_ARI = "An agreement that is bound to be perfect, as a fixed atlas's or one cluster's is, is n/a."
WITHIN = "Parts of one session agree more than two sessions do, so never compare the two kinds."
SMOOTH = "Neighbouring voxels are alike even in noise, so smoothness alone lifts the ARI above 0."
SINGLETON = "A singleton is a cluster with one member."
DICE = "Dice's coefficient is the overlap of two networks, from 0 (nothing shared) to 1 (the same)."
CONFIDENCE = (
    "A region's confidence is the estimated chance that it keeps its network in another such scan."
)
MOTION_MEASURE = "Framewise displacement (FD) is how far the head moved between two volumes."
EFFECTIVE = (
    "Effective samples are the independent volumes that a scan is worth, given that neighbouring "
    "volumes are alike."
)
ICC = (
    "The intraclass correlation (ICC) says how well a measure tells people apart again in their "
    f"retest: 1 is perfectly, and under about {POOR_ICC} is poorly."
)
NETWORK_MEASURES = (
    "Within and between are a network's mean connectivity (Fisher's z) with itself and with the "
    "others, and segregation is their difference as a share of within."
)
