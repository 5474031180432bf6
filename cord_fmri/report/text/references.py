"""The works that a methods paragraph may cite, by the words that cite them."""

from cord_fmri.files.json_files import read_json
from cord_fmri.files.stamps import ATLAS_FOLDER

_WORKS = {
    "Behzadi et al., 2007": "Behzadi Y, Restom K, Liau J, Liu TT (2007). A component based noise "
    "correction method (CompCor) for BOLD and perfusion based fMRI. NeuroImage 37:90-101.",
    "Bell and McCaffrey, 2002": "Bell RM, McCaffrey DF (2002). Bias reduction in standard errors "
    "for linear regression with multi-stage samples. Survey Methodology 28:169-181.",
    "Benjamini and Hochberg, 1995": "Benjamini Y, Hochberg Y (1995). Controlling the false "
    "discovery rate: a practical and powerful approach to multiple testing. Journal of the Royal "
    "Statistical Society B 57:289-300.",
    "Bridgeford et al., 2021": "Bridgeford EW et al. (2021). Eliminating accidental deviations to "
    "minimize generalization error and maximize replicability: applications in connectomics and "
    "genomics. PLoS Computational Biology 17:e1009279.",
    "Bunea et al., 2015": "Bunea F, Giraud C, Luo X (2015). Community estimation in G-models via "
    "CORD. arXiv:1508.01939v1.",
    "Bunea et al., 2020": "Bunea F, Giraud C, Luo X, Royer M, Verzelen N (2020). Model assisted "
    "variable clustering: minimax-optimal recovery and algorithms. Annals of Statistics "
    "48:111-137. doi:10.1214/18-AOS1794.",
    "Chan et al., 2014": "Chan MY, Park DC, Savalia NK, Petersen SE, Wig GS (2014). Decreased "
    "segregation of brain systems across the healthy adult lifespan. Proceedings of the National "
    "Academy of Sciences 111:E4997-E5006.",
    "Finn et al., 2015": "Finn ES et al. (2015). Functional connectome fingerprinting: identifying "
    "individuals using patterns of brain connectivity. Nature Neuroscience 18:1664-1671.",
    "Freedman and Lane, 1983": "Freedman D, Lane D (1983). A nonstochastic interpretation of "
    "reported significance levels. Journal of Business & Economic Statistics 1:292-298.",
    "Guillaume et al., 2014": "Guillaume B, Hua X, Thompson PM, Waldorp L, Nichols TE (2014). Fast "
    "and accurate modelling of longitudinal and repeated measures neuroimaging data. NeuroImage "
    "94:287-302.",
    "Hubert and Arabie, 1985": "Hubert L, Arabie P (1985). Comparing partitions. Journal of "
    "Classification 2:193-218.",
    "Ledoit and Wolf, 2004": "Ledoit O, Wolf M (2004). A well-conditioned estimator for "
    "large-dimensional covariance matrices. Journal of Multivariate Analysis 88:365-411.",
    "Liu et al., 2012": "Liu H, Han F, Yuan M, Lafferty J, Wasserman L (2012). High-dimensional "
    "semiparametric Gaussian copula graphical models. Annals of Statistics 40:2293-2326.",
    "Power et al., 2012": "Power JD, Barnes KA, Snyder AZ, Schlaggar BL, Petersen SE (2012). "
    "Spurious but systematic correlations in functional connectivity MRI networks arise from "
    "subject motion. NeuroImage 59:2142-2154.",
    "Pustejovsky and Tipton, 2018": "Pustejovsky JE, Tipton E (2018). Small-sample methods for "
    "cluster-robust variance estimation and hypothesis testing in fixed effects models. Journal of "
    "Business & Economic Statistics 36:672-683.",
    "Satterthwaite et al., 2013": "Satterthwaite TD et al. (2013). An improved framework for "
    "confound regression and filtering for control of motion artifact in the preprocessing of "
    "resting-state functional connectivity data. NeuroImage 64:240-256.",
    "Shrout and Fleiss, 1979": "Shrout PE, Fleiss JL (1979). Intraclass correlations: uses in "
    "assessing rater reliability. Psychological Bulletin 86:420-428.",
    "Traag et al., 2019": "Traag VA, Waltman L, van Eck NJ (2019). From Louvain to Leiden: "
    "guaranteeing well-connected communities. Scientific Reports 9:5233.",
    "Ward, 1963": "Ward JH (1963). Hierarchical grouping to optimize an objective function. "
    "Journal of the American Statistical Association 58:236-244.",
    "Zalesky et al., 2010": "Zalesky A, Fornito A, Bullmore ET (2010). Network-based statistic: "
    "identifying differences in brain networks. NeuroImage 53:1197-1207.",
}


def atlas_work(name: str) -> dict[str, str]:
    """A built-in atlas's paper, from the description that ships with it."""
    if not (path := ATLAS_FOLDER / f"atlas-{name}_description.json").exists():
        return {}
    work = read_json(path)["ReferencesAndLinks"][0]
    return {f"{work.split()[0]} et al., {work.partition('(')[2][:4]}": work}


def cited_in(text: str, atlas: str) -> list[str]:
    return sorted(work for words, work in (_WORKS | atlas_work(atlas)).items() if words in text)
