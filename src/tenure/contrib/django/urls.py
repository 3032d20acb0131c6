"""`path("jobs/", include("tenure.contrib.django.urls"))` mounts the dashboard. It needs the `web` extra."""

from django.urls import re_path

from tenure.contrib.django.views import dashboard

app_name = "tenure"
urlpatterns = [re_path(r"^$", dashboard, name="dashboard"), re_path(r"^(?P<path>.+)$", dashboard)]
