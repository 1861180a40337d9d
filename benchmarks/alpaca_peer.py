"""The steps of SlicerMorph's ALPACA on one pair of meshes, for timing: `python alpaca_peer.py TEMPLATE TARGET`.

Each mesh becomes about 5,000 points. Open3D fits them rigidly, by RANSAC on FPFH features and then closest points, and
cpdalp deforms the template by low-rank coherent point drift. It needs open3d and cpdalp, and not fewmark.
"""

import sys
import time

import numpy as np
import open3d
from cpdalp import DeformableRegistration

POINTS = 5000
rigid, near = open3d.pipelines.registration, open3d.geometry.KDTreeSearchParamHybrid


def cloud(path: str) -> open3d.geometry.PointCloud:
    return open3d.geometry.PointCloud(open3d.io.read_triangle_mesh(path).vertices)


def described(points: open3d.geometry.PointCloud, voxel: float) -> tuple:
    few = points.voxel_down_sample(voxel)
    few.estimate_normals(near(2 * voxel, 30))
    return few, rigid.compute_fpfh_feature(few, near(5 * voxel, 100))


clouds = [cloud(path) for path in sys.argv[1:3]]
voxel = np.linalg.norm(clouds[1].get_axis_aligned_bounding_box().get_extent()) / 55
for _ in range(4):
    voxel *= (len(clouds[1].voxel_down_sample(voxel).points) / POINTS) ** 0.5

start = time.process_time()
(source, source_features), (target, target_features) = (described(one, voxel) for one in clouds)
checks = [rigid.CorrespondenceCheckerBasedOnEdgeLength(0.9), rigid.CorrespondenceCheckerBasedOnDistance(1.5 * voxel)]
rough = rigid.registration_ransac_based_on_feature_matching(
    *(source, target, source_features, target_features, True, 1.5 * voxel),
    *(rigid.TransformationEstimationPointToPoint(True), 3, checks, rigid.RANSACConvergenceCriteria(4_000_000, 0.999)),
)
fine = rigid.registration_icp(
    source, target, 0.4 * voxel, rough.transformation, rigid.TransformationEstimationPointToPlane()
)
moving, fixed = np.asarray(source.transform(fine.transformation).points), np.asarray(target.points)
scale = 25 / np.linalg.norm(np.ptp(fixed, axis=0))
DeformableRegistration(
    X=scale * fixed, Y=scale * moving, alpha=2, beta=2, max_iterations=100, tolerance=0.001, low_rank=True
).register()
print(f"{len(moving):,} points onto {len(fixed):,}: {time.process_time() - start:.1f} s")
