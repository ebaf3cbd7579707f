# Fusion across loops and branches, repeated values, and the planning of kernels around products.
libcore_a_SOURCES += engine/fusion_control.c engine/fusion_explain.c \
	engine/fusion_repeat.c engine/fusion_sets.c \
	engine/plan_internal.h engine/plan_products.c engine/plan_windows.c
