from django.urls import include, path

urlpatterns = [path("staff/jobs/", include("tenure.contrib.django.urls"))]
